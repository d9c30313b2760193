# One folder a job. scripts/check-layers says which may include which.
foreach(folder base model journal metrics cupti replay device saved inject measure rerun launch
        analysis run report trial cli)
  add_subdirectory(${folder})
endforeach()
