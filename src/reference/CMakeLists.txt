bromide_module(reference USES ir runtime LINKS Threads::Threads)
# The loops over lanes are where --check spends its time.
set_source_files_properties(lanes.cpp array.cpp PROPERTIES COMPILE_OPTIONS -ftree-vectorize)
