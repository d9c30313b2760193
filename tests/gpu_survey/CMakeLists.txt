kanalyze_test(gpu_survey GPU gpu_test_support)
