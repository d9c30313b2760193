# Commands are compiled straight into the program: a linker drops unreferenced library members,
# and with them their registrations.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(kanalyze ${sources})
target_link_libraries(kanalyze PRIVATE kanalyze_run kanalyze_report cxxopts::cxxopts)
set_target_properties(kanalyze PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
install(TARGETS kanalyze DESTINATION bin)
add_dependencies(kanalyze kanalyze_trial kanalyze_sampler kanalyze_rerun)
