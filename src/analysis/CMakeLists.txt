kanalyze_library(analysis kanalyze_metrics)
set_source_files_properties(sampled/fit.cpp PROPERTIES
  COMPILE_OPTIONS "-isystem$<JOIN:$<TARGET_PROPERTY:Eigen3::Eigen,INTERFACE_INCLUDE_DIRECTORIES>,;-isystem>")
