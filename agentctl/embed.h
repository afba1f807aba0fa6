#pragma once

/* Declares `name` as the text of a file below agentctl/. CMakeLists.txt must list it too. */
#define EMBED(name, file) \
	__asm__(".pushsection .rodata\n" #name ":\n" \
	        ".incbin \"" EMBED_DIR "/" file "\"\n" \
	        ".byte 0\n" \
	        ".popsection"); \
	extern const char name[] __attribute__((visibility("hidden")))
