/* Compilers turn a loop over a block of fixed size, summed in one byte, into vector instructions.
 */
#include "toolworker/jailed/search/seek.h"

#include <stdint.h>
#include <string.h>

#if defined(__x86_64__) && !defined(__clang__) /* clang 14 cannot link to clones */
#define WIDEST_VECTORS __attribute__((target_clones("avx2", "default")))
#else
#define WIDEST_VECTORS
#endif

enum {
	BLOCK = 224
};

WIDEST_VECTORS size_t count_newlines(const char *text, const char *end)
{
	size_t count = 0;

	for (; end - text >= BLOCK; text += BLOCK) {
		uint8_t in_block = 0;

		for (int i = 0; i < BLOCK; i++)
			in_block += text[i] == '\n';
		count += in_block;
	}
	for (; text < end; text++)
		count += *text == '\n';
	return count;
}

/* glibc's memmem() is scalar, so it is given only the blocks in which three bytes fit. */
WIDEST_VECTORS const char *seek_literal(const char *text, const char *end, const char *literal,
                                        size_t length)
{
	size_t middle = length / 2, last = length - 1;

	for (; (size_t)(end - text) >= BLOCK + last; text += BLOCK) {
		const char *found;
		uint8_t fits = 0;

		for (int i = 0; i < BLOCK; i++)
			fits += (text[i] == literal[0]) & (text[i + middle] == literal[middle]) &
			        (text[i + last] == literal[last]);
		if (fits && (found = memmem(text, BLOCK + last, literal, length)))
			return found;
	}
	return memmem(text, end - text, literal, length) ?: end;
}
