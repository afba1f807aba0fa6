/* Any bytes as a file that read_file may take for an image. */
#include "toolworker/jailed/files/image.h"

#include "tests/fuzz/support/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *type = image_type((const char *)data, size);

	if (!type)
		return 0;

	auto_file struct file file = { .name = "picture", .fd = memory_file(data, size) };
	g_autoptr(GString) output = g_string_new(NULL);
	struct call_extras extras = { 0 };

	lseek(file.fd, 0, SEEK_SET);
	file.status.st_size = size;

	bool attached =
		image_attach(&(struct call){ .output = output, .extras = &extras }, &file, NULL);

	assert(attached == (extras.image != NULL));
	json_decref(extras.image);
	return 0;
}
