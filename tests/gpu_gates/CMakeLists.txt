kanalyze_test(gpu_gates GPU gpu_test_support)
