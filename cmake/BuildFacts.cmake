# Script: writes OUTPUT, a source file with a digest of everything below ROOT/src and ROOT/include,
# and with the text of the C header.
file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/src/* ${ROOT}/include/*)
set(digests "")
foreach(file IN LISTS files)
  file(SHA1 ${ROOT}/${file} digest)
  string(APPEND digests "${file} ${digest}\n")
endforeach()
string(SHA1 id "${digests}")
file(READ ${ROOT}/include/bromide/c_api.h header)
file(WRITE ${OUTPUT} "namespace bromide::compile {
const char* build_id() { return \"${id}\"; }
const char* c_api_header() { return R\"text(${header})text\"; }
}
")
