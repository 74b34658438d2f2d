# Makes the Debian packages of a shared build, and unpacks them in WORK_DIR/root for the tests that
# build programs against them.
cmake_minimum_required(VERSION 3.25)

file(REMOVE_RECURSE "${WORK_DIR}")
execute_process(COMMAND "${CMAKE_CPACK_COMMAND}" -B "${WORK_DIR}"
  WORKING_DIRECTORY "${SEINE_BINARY_DIR}" COMMAND_ERROR_IS_FATAL ANY)

function(unpack name expected_depends)
  file(GLOB package "${WORK_DIR}/${name}_${VERSION}_*.deb")
  execute_process(COMMAND dpkg-deb --field "${package}" Depends
    OUTPUT_VARIABLE depends COMMAND_ERROR_IS_FATAL ANY)
  if(NOT depends MATCHES "${expected_depends}")
    message(FATAL_ERROR "${name} should depend on ${expected_depends}, but has: ${depends}")
  endif()
  execute_process(COMMAND dpkg-deb --extract "${package}" "${WORK_DIR}/root"
    COMMAND_ERROR_IS_FATAL ANY)
endfunction()

unpack(libseine${SOVERSION} "libssl3.*liburing2")
file(GLOB_RECURSE files RELATIVE "${WORK_DIR}/root" "${WORK_DIR}/root/*")
list(FILTER files EXCLUDE REGEX "/libseine\\.so\\.[0-9]")
if(files)
  message(FATAL_ERROR "These would keep two versions from being installed together: ${files}")
endif()
unpack(libseine-dev "^libseine${SOVERSION} .= ${VERSION}.")
