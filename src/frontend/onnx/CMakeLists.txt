option(BROMIDE_ONNX "Read ONNX models, if the ONNX library is found" ON)
if(BROMIDE_ONNX)
  find_package(Protobuf QUIET)
  if(Protobuf_FOUND)
    find_package(ONNX QUIET)
  endif()
endif()

# Only read.cpp needs the library. Without it, reading a model explains what to install.
if(ONNX_FOUND)
  set(protobuf_classes onnx_proto)
  if(TARGET ONNX::onnx_proto)
    set(protobuf_classes ONNX::onnx_proto)
  endif()
  set_source_files_properties(read.cpp PROPERTIES COMPILE_DEFINITIONS BROMIDE_HAS_ONNX)
  set_property(GLOBAL PROPERTY BROMIDE_ONNX_LIBRARY ${protobuf_classes})
else()
  message(STATUS "Building without ONNX")
endif()
bromide_module(onnx USES rules reference LINKS ${protobuf_classes} Threads::Threads)

# These run for microseconds on each node, and are slow to optimise.
file(GLOB operators CONFIGURE_DEPENDS operators/*.cpp)
set_source_files_properties(${operators} builder.cpp folding.cpp import.cpp operation.cpp read.cpp
  sizes.cpp tensor.cpp PROPERTIES COMPILE_OPTIONS -Og)
