# Bundles the console with its libraries, and links the result into `admin`.
set(console_source ${CMAKE_CURRENT_LIST_DIR})
set(console_bundle ${CMAKE_CURRENT_BINARY_DIR}/console)
file(GLOB_RECURSE console_sources CONFIGURE_DEPENDS ${console_source}/*.ts ${console_source}/*.tsx ${console_source}/*.css)

add_custom_command(OUTPUT ${console_bundle}/console.js ${console_bundle}/console.css
  COMMAND ${ESBUILD} ${console_source}/main.tsx --bundle --minify --target=es2020 --log-level=warning
    --alias:preact=${PREACT_MODULE} --alias:chart.js=${CHART_MODULE} --outfile=${console_bundle}/console.js
  DEPENDS ${console_sources} ${console_source}/tsconfig.json ${PREACT_MODULE} ${CHART_MODULE}
  COMMENT "Bundling the console"
  VERBATIM)

add_library(console STATIC ${console_source}/embed.c)
target_compile_definitions(console PRIVATE SOURCE="${console_source}" BUNDLE="${console_bundle}")
set_source_files_properties(${console_source}/embed.c PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON OBJECT_DEPENDS
  "${console_bundle}/console.js;${console_bundle}/console.css;${console_source}/index.html;${console_source}/icon.svg")
target_link_libraries(admin PRIVATE console)
