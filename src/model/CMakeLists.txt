kanalyze_library(model kanalyze_base nlohmann_json::nlohmann_json RE2::RE2)
target_link_libraries(kanalyze_model PRIVATE LLVMDemangle::LLVMDemangle)
# The injected library must be able to take its parts without those that use RE2.
set_target_properties(kanalyze_model PROPERTIES UNITY_BUILD OFF)
