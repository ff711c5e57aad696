find_package(ZLIB REQUIRED)

add_executable(fuzz_seeds seeds.cpp)
target_link_libraries(fuzz_seeds PRIVATE random_generators sample_files bromide_io_images)
target_compile_options(fuzz_seeds PRIVATE -O0)

# Only the `fuzz` preset links these. Other builds compile them, so that they do not rot.
function(bromide_fuzzer name source)
  if(BROMIDE_SANITIZE MATCHES fuzzer)
    add_executable(fuzz_${name} ${source})
    target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz_${name} OBJECT ${source})
    target_compile_options(fuzz_${name} PRIVATE -O0)
  endif()
  target_link_libraries(fuzz_${name} PRIVATE ${ARGN})
endfunction()

bromide_fuzzer(text text_fuzzer.cpp bromide_text)
bromide_fuzzer(arrays arrays_fuzzer.cpp bromide_io_arrays)
bromide_fuzzer(images images_fuzzer.cpp bromide_io_images ZLIB::ZLIB)
bromide_fuzzer(bundle ../bundle/bundle_fuzzer.cpp bromide_runtime)
bromide_fuzzer(onnx onnx_fuzzer.cpp bromide_onnx bromide_text)
