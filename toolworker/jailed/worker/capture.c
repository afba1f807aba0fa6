#include "toolworker/jailed/worker/capture.h"

#include <inttypes.h>

#include "common/files.h"
#include "common/scope.h"
#include "common/text.h"

enum {
	NEARBY = 400
};

Capture *capture_new(struct jobs *jobs, const char *path)
{
	Capture *capture = g_new(Capture, 1);

	*capture = (Capture){ jobs, g_string_new(NULL), g_string_new(NULL), .path = g_strdup(path),
		              .file = -1 };
	return capture;
}

void capture_free(Capture *capture)
{
	g_string_free(capture->head, true);
	g_string_free(capture->tail, true);
	g_free(capture->path);
	release_fd(&capture->file);
	g_free(capture);
}

static void save(Capture *capture, const GString *piece)
{
	size_t length = MIN(piece->len, jobs_file_limit(capture->jobs) - capture->saved);

	if (capture->file >= 0 && write_all(capture->file, piece->str, length))
		capture->saved += length;
	else
		release_fd(&capture->file);
}

void capture_add(Capture *capture, const GString *piece)
{
	size_t for_head = MIN(piece->len, CAPTURE_HEAD - capture->head->len);

	capture->total += piece->len;
	if (capture->jobs && !capture->path && capture->total > CAPTURE_HEAD + CAPTURE_TAIL) {
		capture->path = jobs_open_output(capture->jobs, &capture->file);
		save(capture, capture->head);
		save(capture, capture->tail);
	}
	if (capture->file >= 0)
		save(capture, piece);
	g_string_append_len(capture->head, piece->str, for_head);
	g_string_append_len(capture->tail, piece->str + for_head, piece->len - for_head);
	if (capture->tail->len > 4 * CAPTURE_TAIL)
		g_string_erase(capture->tail, 0, capture->tail->len - 2 * CAPTURE_TAIL);
}

size_t tail_start(const GString *text, size_t most)
{
	if (text->len <= most)
		return 0;

	size_t start = text_cut(text->str, text->len, text->len - most);
	const char *line_end = memchr(text->str + start, '\n', MIN(NEARBY, most));

	return line_end ? (size_t)(line_end + 1 - text->str) : start;
}

static size_t head_end(const GString *head)
{
	const char *line_end = memrchr(head->str + head->len - NEARBY, '\n', NEARBY);

	return line_end ? (size_t)(line_end + 1 - head->str)
	                : text_cut(head->str, head->len, head->len - 1);
}

void capture_present(const Capture *capture, GString *out)
{
	bool whole = capture->total <= CAPTURE_HEAD + CAPTURE_TAIL;
	size_t end = whole ? capture->head->len : head_end(capture->head);
	size_t start = tail_start(capture->tail, CAPTURE_TAIL), rest = capture->tail->len - start;

	g_string_append_len(out, capture->head->str, end);
	if (!whole) {
		g_string_append_printf(out, "\n[%" PRIu64 " bytes left out. ",
		                       capture->total - end - rest);
		if (!capture->jobs || capture->saved == capture->total)
			g_string_append_printf(out, "The whole output is in %s", capture->path);
		else if (capture->saved > 0)
			g_string_append_printf(out, "The first %" PRIu64 " bytes are in %s",
			                       capture->saved, capture->path);
		else
			g_string_append(out, "There was no room to save them");
		g_string_append(out, " ]\n\n");
	}
	g_string_append_len(out, capture->tail->str + start, rest);
}
