set(web_source ${CMAKE_CURRENT_LIST_DIR})
file(GLOB_RECURSE web_sources CONFIGURE_DEPENDS ${web_source}/*.ts ${web_source}/*.tsx ${web_source}/*.css)

# Bundles the page in the folder `source` with the libraries that it imports, and links the result into a layer.
function(embed_page name source layer)
  set(bundle ${CMAKE_CURRENT_BINARY_DIR}/console/${name})
  add_custom_command(OUTPUT ${bundle}.js ${bundle}.css
    COMMAND ${ESBUILD} ${source}/main.tsx --bundle --minify --target=es2020 --log-level=warning
      --alias:preact=${PREACT_MODULE} --alias:chart.js=${CHART_MODULE} --outfile=${bundle}.js
    DEPENDS ${web_sources} ${web_source}/tsconfig.json ${PREACT_MODULE} ${CHART_MODULE}
    COMMENT "Bundling the ${name}"
    VERBATIM)

  configure_file(${web_source}/embed.c.in ${bundle}.c @ONLY)
  add_library(${name} STATIC ${bundle}.c)
  set_source_files_properties(${bundle}.c PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON OBJECT_DEPENDS
    "${bundle}.js;${bundle}.css;${source}/index.html;${web_source}/icon.svg")
  target_link_libraries(${layer} PRIVATE ${name})
endfunction()

embed_page(console ${web_source} admin)
embed_page(portal ${web_source}/portal webhooks)
