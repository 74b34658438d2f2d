# Checks each release's folder of programs against its manifest of SHA-256 sums.
#
#   cmake -P tests/compatibility/frozen.cmake              checks them all
#   cmake -DRENEW=0.2 -P tests/compatibility/frozen.cmake  writes the manifest of an unreleased one
cmake_minimum_required(VERSION 3.25)

if(NOT DEFINED RELEASES)
  set(RELEASES "${CMAKE_CURRENT_LIST_DIR}")
endif()

# Lists a line for each file, as sha256sum prints it. A checkout with CRLF gives the same sums.
function(list_sums release result)
  file(GLOB_RECURSE files RELATIVE "${RELEASES}" "${RELEASES}/${release}/*")
  set(lines "")
  foreach(file IN LISTS files)
    file(READ "${RELEASES}/${file}" text)
    string(REPLACE "\r\n" "\n" text "${text}")
    string(SHA256 sum "${text}")
    list(APPEND lines "${sum}  ${file}")
  endforeach()
  set(${result} "${lines}" PARENT_SCOPE)
endfunction()

if(DEFINED RENEW)
  list_sums("${RENEW}" lines)
  if(NOT RENEW MATCHES "^[0-9]+\\.[0-9]+$" OR lines STREQUAL "")
    message(FATAL_ERROR "RENEW must name a folder of programs in ${RELEASES}, not '${RENEW}'.")
  endif()
  list(JOIN lines "\n" text)
  file(WRITE "${RELEASES}/${RENEW}.sha256" "${text}\n")
  return()
endif()

file(GLOB releases RELATIVE "${RELEASES}" "${RELEASES}/[0-9]*")
list(TRANSFORM releases REPLACE "\\.sha256$" "")
list(REMOVE_DUPLICATES releases)
if(releases STREQUAL "")
  message(FATAL_ERROR "${RELEASES} has no release's programs.")
endif()

set(changes "")
foreach(release IN LISTS releases)
  list_sums("${release}" found)
  set(frozen "")
  if(EXISTS "${RELEASES}/${release}.sha256")
    file(STRINGS "${RELEASES}/${release}.sha256" frozen)
  endif()
  list(TRANSFORM frozen REPLACE "^[0-9a-f]+  " "" OUTPUT_VARIABLE frozen_files)
  foreach(line IN LISTS found)
    string(REGEX REPLACE "^[0-9a-f]+  " "" file "${line}")
    if(NOT file IN_LIST frozen_files)
      string(APPEND changes "  ${file} was added\n")
    elseif(NOT line IN_LIST frozen)
      string(APPEND changes "  ${file} was edited\n")
    endif()
  endforeach()
  foreach(file IN LISTS frozen_files)
    if(NOT EXISTS "${RELEASES}/${file}")
      string(APPEND changes "  ${file} was removed\n")
    endif()
  endforeach()
endforeach()

if(NOT changes STREQUAL "")
  message(FATAL_ERROR "${changes}"
    "A release's programs stand for its users' programs, which nobody can edit. If one fails, mend "
    "the library. New API goes in the next release's folder. Until that is released, renew its "
    "manifest with: cmake -DRENEW=MAJOR.MINOR -P ${CMAKE_CURRENT_LIST_FILE}")
endif()
