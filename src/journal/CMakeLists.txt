kanalyze_library(journal kanalyze_model)
# The injected library must be able to take its parts without those that use RE2.
set_target_properties(kanalyze_journal PROPERTIES UNITY_BUILD OFF)
