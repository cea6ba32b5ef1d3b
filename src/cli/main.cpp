#ifdef SAFEGATE_MIMALLOC
#include <mimalloc.h>
#endif

#include "cli/command_line.h"

int main(int argc, char** argv) {
#ifdef SAFEGATE_MIMALLOC
  // A shard's messages and connections are spread over more small pages than the TLB holds, and in a virtual machine
  // each miss is dear.
  mi_option_enable(mi_option_large_os_pages);
#endif
  return safegate::cli::run(argc, argv);
}
