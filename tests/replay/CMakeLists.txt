kanalyze_test(replay kanalyze_replay)
target_sources(test_replay PRIVATE memory_gpu.cpp simulated_program.cpp)
