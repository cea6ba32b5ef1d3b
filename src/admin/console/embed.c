// The console's files as C strings. bundle.cmake names the two folders.
#define EMBED(name, path) \
  __asm__(".pushsection .rodata\n.global " #name "\n" #name ":\n.incbin \"" path "\"\n.byte 0\n.popsection")

EMBED(console_page, SOURCE "/index.html");
EMBED(console_icon, SOURCE "/icon.svg");
EMBED(console_script, BUNDLE "/console.js");
EMBED(console_style, BUNDLE "/console.css");
