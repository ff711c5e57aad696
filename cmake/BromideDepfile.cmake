# Script: writes LIBRARY.d, which makes LIBRARY depend on the .npy and .onnx files that the
# pipeline SOURCE names.
cmake_minimum_required(VERSION 3.22)

set(files ${SOURCE})
string(TOLOWER ${SOURCE} lower_case)
if(NOT lower_case MATCHES "\\.onnx$")
  cmake_path(GET SOURCE PARENT_PATH folder)
  file(READ ${SOURCE} text)
  string(REGEX MATCHALL "\"[^\"\n]+\\.([nN][pP][yY]|[oO][nN][nN][xX])\"" names "${text}")
  foreach(name IN LISTS names)
    string(REPLACE "\"" "" file "${name}")
    cmake_path(ABSOLUTE_PATH file BASE_DIRECTORY ${folder})
    if(EXISTS ${file})
      list(APPEND files ${file})
    endif()
  endforeach()
endif()

list(PREPEND files ${LIBRARY}:)
list(TRANSFORM files REPLACE "([ #])" "\\\\\\1")
list(TRANSFORM files REPLACE "\\$" "$$")
list(JOIN files " " rule)
file(WRITE ${LIBRARY}.d "${rule}\n")
