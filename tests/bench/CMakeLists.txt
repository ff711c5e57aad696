find_program(BROMIDE_PYTHON python3 REQUIRED)
add_test(NAME bench_report
  COMMAND ${BROMIDE_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/report_test.py)
