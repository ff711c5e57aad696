find_program(BROMIDE_PYTHON python3 REQUIRED)
find_library(OPENCL_LOADER libOpenCL.so.1)

add_library(phone_driver MODULE phone_driver.c)
target_compile_definitions(phone_driver PRIVATE _GNU_SOURCE OPENCL_LOADER="${OPENCL_LOADER}")
target_link_libraries(phone_driver PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

bromide_test(phones USES dsl)
target_compile_definitions(test_phones PRIVATE PHONE_DRIVER="$<TARGET_FILE:phone_driver>")
add_dependencies(test_phones phone_driver)

# The stand-in lies over PoCL, whatever other drivers there are.
set(only_pocl OCL_ICD_VENDORS=pocl.icd)
set_property(TEST phones APPEND PROPERTY ENVIRONMENT ${only_pocl})

function(phone_test name script)
  add_test(NAME phones_${name}
    COMMAND ${BROMIDE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}_test.py ${ARGN})
  set(settings TEST_BROMIDE=$<TARGET_FILE:bromide_cli>
    TEST_PHONE_DRIVER=$<TARGET_FILE:phone_driver> ${only_pocl})
  set_tests_properties(phones_${name} PROPERTIES SKIP_RETURN_CODE 77 ENVIRONMENT "${settings}")
endfunction()

phone_test(textures textures)
phone_test(profiles profiles)
if(NOT BROMIDE_SANITIZE)
  phone_test(scripts script)
  foreach(preset aarch64 armhf)
    phone_test(${preset} arm ${preset} ${CMAKE_CURRENT_BINARY_DIR}/${preset})
  endforeach()
endif()
