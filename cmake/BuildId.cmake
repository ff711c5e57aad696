# Script: writes OUTPUT, a source file with a digest of everything below ROOT/src and ROOT/include.
file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/src/* ${ROOT}/include/*)
set(digests "")
foreach(file IN LISTS files)
  file(SHA1 ${ROOT}/${file} digest)
  string(APPEND digests "${file} ${digest}\n")
endforeach()
string(SHA1 id "${digests}")
file(WRITE ${OUTPUT} "namespace bromide::compile {\nconst char* build_id() { return \"${id}\"; }\n}\n")
