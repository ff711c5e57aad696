# Script: writes OUTPUT, a source file in which `std::string_view SCOPE::NAME()` gives INPUT's bytes.
file(READ ${INPUT} digits HEX)
string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
file(WRITE ${OUTPUT} "#include <string_view>
namespace ${SCOPE} {
std::string_view ${NAME}() {
  static const unsigned char bytes[] = {${bytes}};
  return {reinterpret_cast<const char*>(bytes), sizeof bytes};
}
}
")
