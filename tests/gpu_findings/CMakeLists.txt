kanalyze_test(gpu_findings GPU sample_checks)
