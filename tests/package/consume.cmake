# Builds the programs in this folder against Seine in the way that WAY names, and runs one.
# MODULES lists the libraries besides the core that this build has, with commas between them.
# PACKAGE_PREFIX, if set, is where Seine's Debian packages are unpacked.
cmake_minimum_required(VERSION 3.25)

set(here "${CMAKE_CURRENT_LIST_DIR}")
set(prefix "${WORK_DIR}/prefix")
set(build "${WORK_DIR}/build")
# Seine's headers must be quiet under a consumer's usual warnings, and share their variables with
# the library whatever it hides.
set(user_flags -Wall -Wextra -Wpedantic -Werror -fvisibility=hidden)

function(run)
  execute_process(COMMAND ${ARGN} COMMAND_ECHO STDOUT COMMAND_ERROR_IS_FATAL ANY)
endfunction()

# Moves the tree after installing it, so that an absolute path in it fails the test.
function(install_seine)
  if(PACKAGE_PREFIX)
    file(COPY "${PACKAGE_PREFIX}/" DESTINATION "${prefix}")
    set(ENV{LD_LIBRARY_PATH} "${prefix}/${LIBDIR}")
  else()
    run("${CMAKE_COMMAND}" --install "${SEINE_BINARY_DIR}" --prefix "${WORK_DIR}/staging")
    file(RENAME "${WORK_DIR}/staging" "${prefix}")
  endif()
endfunction()

function(build_with_cmake)
  set(ENV{CMAKE_CXX_COMPILER_LAUNCHER} "${LAUNCHER}")
  list(JOIN user_flags " " flags)
  run("${CMAKE_COMMAND}" -S "${here}/project" -B "${build}" -G "${GENERATOR}"
    "-DCMAKE_CXX_COMPILER=${CXX}" "-DCMAKE_CXX_FLAGS=${flags}" "-DMODULES=${MODULES}" ${ARGN})
  run("${CMAKE_COMMAND}" --build "${build}")
endfunction()

function(build_with_pkg_config program packages)
  set(ENV{PKG_CONFIG_PATH} "${prefix}/${LIBDIR}/pkgconfig:$ENV{PKG_CONFIG_PATH}")
  execute_process(COMMAND "${PKG_CONFIG}" --cflags --libs ${packages}
    OUTPUT_VARIABLE flags COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(flags UNIX_COMMAND "${flags}")
  run("${CXX}" -std=c++23 ${user_flags} ${ARGN} "${here}/${program}.cpp" -o "${build}/${program}"
    ${flags})
endfunction()

# A repository of the working tree, so that the test covers uncommitted changes too.
function(make_repository path)
  # Git sets these for its hooks, and they would point the commands below at the real repository.
  foreach(variable IN ITEMS GIT_DIR GIT_INDEX_FILE GIT_WORK_TREE)
    unset(ENV{${variable}})
  endforeach()
  foreach(entry IN ITEMS CMakeLists.txt bench cmake examples include src tests)
    file(COPY "${SEINE_SOURCE_DIR}/${entry}" DESTINATION "${path}")
  endforeach()
  set(git "${GIT}" -C "${path}"
    -c user.name=Test -c user.email=test@example.invalid -c commit.gpgsign=false)
  run(${git} init --quiet --initial-branch=main)
  run(${git} add --all)
  run(${git} commit --quiet --no-verify --message=Snapshot)
endfunction()

file(REMOVE_RECURSE "${WORK_DIR}")
file(MAKE_DIRECTORY "${build}")

if(WAY STREQUAL "FindPackage")
  install_seine()
  build_with_cmake("-DCMAKE_PREFIX_PATH=${prefix}")
elseif(WAY STREQUAL "PkgConfig")
  install_seine()
  build_with_pkg_config(first_program seine)
  string(REPLACE "," ";" modules "${MODULES}")
  list(TRANSFORM modules PREPEND seine- OUTPUT_VARIABLE packages)
  list(TRANSFORM modules TOUPPER OUTPUT_VARIABLE macros)
  list(TRANSFORM macros PREPEND -DWITH_)
  build_with_pkg_config(consumer "${packages}" ${macros})
elseif(WAY STREQUAL "FetchContent")
  make_repository("${WORK_DIR}/repository")
  build_with_cmake("-DSEINE_GIT_URL=file://${WORK_DIR}/repository" "-DBUILD_SHARED_LIBS=${SHARED}")
else()
  message(FATAL_ERROR "Unknown way to consume Seine: ${WAY}")
endif()

# first_program is only linked: it listens on a fixed port for ever.
execute_process(COMMAND "${build}/consumer" TIMEOUT 60 COMMAND_ERROR_IS_FATAL ANY)
