#include "agentctl/terminal/markdown.h"

#include <md4c.h>

#include "agentctl/terminal/table.h"
#include "common/text.h"

enum {
	RULE_WIDTH = 40,
	NARROWEST_TEXT = 12, /* deeper nesting than leaves this is not indented */
};

/* An open quote, list or list item. */
struct container {
	size_t indent_before;
	bool ordered;
	unsigned number;
};

struct renderer {
	GString *out;
	int columns;
	GString *text;   /* of the block being read */
	GString *styles; /* of the open spans, one byte each */
	GString *indent; /* what the block's rows begin with */
	GString *lead;   /* the same for its first row, which may have a bullet */
	GArray *containers;
	Table *table;
	size_t link_start; /* in `text`, of the link that opened last */
	bool gap_due;
};

static const char *const span_styles[] = {
	[MD_SPAN_EM] = ITALIC,     [MD_SPAN_STRONG] = BOLD, [MD_SPAN_A] = UNDERLINE,
	[MD_SPAN_IMG] = UNDERLINE, [MD_SPAN_CODE] = CYAN,   [MD_SPAN_DEL] = STRUCK,
};

static const struct {
	const char *name, *text;
} entities[] = {
	{ "&amp;", "&" }, { "&lt;", "<" }, { "&gt;", ">" }, { "&quot;", "\"" }, { "&nbsp;", " " },
};

static void flush(struct renderer *r, enum breaking breaking)
{
	if (r->text->len == 0)
		return;
	if (r->gap_due)
		g_string_append_c(r->out, '\n');
	styled_wrap(r->out, r->text->str,
	            (struct margin){ r->lead->str, r->indent->str, r->columns }, breaking);
	g_string_assign(r->lead, r->indent->str);
	g_string_truncate(r->text, 0);
	r->gap_due = false;
}

static void end_block(struct renderer *r, enum breaking breaking)
{
	flush(r, breaking);
	r->gap_due = r->out->len > 0;
}

static int room(const struct renderer *r)
{
	return r->columns - styled_width(r->indent->str);
}

static void open_container(struct renderer *r, struct container container, const char *lead,
                           const char *indent)
{
	flush(r, BETWEEN_WORDS); /* the items of a tight list hold text outside any paragraph */
	container.indent_before = r->indent->len;
	g_array_append_val(r->containers, container);
	if (room(r) >= NARROWEST_TEXT) {
		g_string_append(r->lead, lead);
		g_string_append(r->indent, indent);
	}
}

static struct container *innermost(const struct renderer *r)
{
	return &g_array_index(r->containers, struct container, r->containers->len - 1);
}

static void close_container(struct renderer *r)
{
	flush(r, BETWEEN_WORDS);
	g_string_truncate(r->indent, innermost(r)->indent_before);
	g_string_assign(r->lead, r->indent->str);
	g_array_set_size(r->containers, r->containers->len - 1);
	r->gap_due |= r->containers->len == 0 && r->out->len > 0;
}

static void open_item(struct renderer *r, const MD_BLOCK_LI_DETAIL *item)
{
	struct container *list = innermost(r);
	g_autofree char *bullet =
		list->ordered ? g_strdup_printf("%u. ", list->number++) : g_strdup("• ");
	g_autofree char *blank = g_strnfill(styled_width(bullet), ' ');

	open_container(r, (struct container){ 0 }, bullet, blank);
	if (item->is_task)
		g_string_append(r->text, item->task_mark == ' ' ? "[ ] " : "[x] ");
}

static void push_style(struct renderer *r, const char *style)
{
	g_string_append(r->styles, style);
	g_string_append(r->text, style);
}

static void pop_style(struct renderer *r)
{
	g_string_truncate(r->styles, r->styles->len - 1);
	g_string_append_printf(r->text, PLAIN "%s", r->styles->str);
}

static int enter_block(MD_BLOCKTYPE type, void *detail, void *renderer)
{
	struct renderer *r = renderer;

	flush(r, BETWEEN_WORDS);
	switch (type) {
	case MD_BLOCK_QUOTE:
		open_container(r, (struct container){ 0 }, DIM "│ " PLAIN, DIM "│ " PLAIN);
		break;
	case MD_BLOCK_UL:
		open_container(r, (struct container){ 0 }, "", "");
		break;
	case MD_BLOCK_OL:
		open_container(r, (struct container){ .ordered = true }, "", "");
		innermost(r)->number = ((MD_BLOCK_OL_DETAIL *)detail)->start;
		break;
	case MD_BLOCK_LI:
		open_item(r, detail);
		break;
	case MD_BLOCK_CODE:
		open_container(r, (struct container){ 0 }, "  " CYAN, "  " CYAN);
		break;
	case MD_BLOCK_H:
	case MD_BLOCK_TH:
		push_style(r, BOLD);
		break;
	case MD_BLOCK_TABLE:
		r->table = table_new();
		break;
	case MD_BLOCK_TR:
		table_row(r->table);
		break;
	default:
		break;
	}
	return 0;
}

static void end_rule(struct renderer *r)
{
	g_string_append(r->text, DIM);
	for (int i = 0; i < MIN(room(r), RULE_WIDTH); i++)
		g_string_append(r->text, "─");
	end_block(r, ANYWHERE);
}

static void end_table(struct renderer *r)
{
	g_autoptr(Table) table = g_steal_pointer(&r->table);
	g_autofree char *rows = table_render(table, room(r), WRAP_CELLS);

	g_string_assign(r->text, rows);
	end_block(r, ANYWHERE);
}

static int leave_block(MD_BLOCKTYPE type, void *detail G_GNUC_UNUSED, void *renderer)
{
	struct renderer *r = renderer;

	if (type == MD_BLOCK_H || type == MD_BLOCK_TH)
		pop_style(r);
	switch (type) {
	case MD_BLOCK_CODE:
		end_block(r, ANYWHERE);
		close_container(r);
		break;
	case MD_BLOCK_QUOTE:
	case MD_BLOCK_UL:
	case MD_BLOCK_OL:
	case MD_BLOCK_LI:
		close_container(r);
		break;
	case MD_BLOCK_H:
	case MD_BLOCK_P:
		end_block(r, BETWEEN_WORDS);
		break;
	case MD_BLOCK_HR:
		end_rule(r);
		break;
	case MD_BLOCK_TH:
	case MD_BLOCK_TD:
		table_cell(r->table, "%s", r->text->str);
		g_string_truncate(r->text, 0);
		break;
	case MD_BLOCK_TABLE:
		end_table(r);
		break;
	default:
		break;
	}
	return 0;
}

static const MD_ATTRIBUTE *link_target(MD_SPANTYPE type, const void *detail)
{
	if (type == MD_SPAN_IMG)
		return &((const MD_SPAN_IMG_DETAIL *)detail)->src;
	return type == MD_SPAN_A ? &((const MD_SPAN_A_DETAIL *)detail)->href : NULL;
}

static int enter_span(MD_SPANTYPE type, void *detail, void *renderer)
{
	struct renderer *r = renderer;

	g_assert(type < G_N_ELEMENTS(span_styles)); /* the parser's flags allow no other */
	push_style(r, span_styles[type]);
	if (link_target(type, detail))
		r->link_start = r->text->len;
	return 0;
}

/* A link always shows where it leads. */
static int leave_span(MD_SPANTYPE type, void *detail, void *renderer)
{
	struct renderer *r = renderer;
	const MD_ATTRIBUTE *target = link_target(type, detail);
	g_autofree char *address = target ? g_strndup(target->text, target->size) : NULL;
	bool hidden = address && !text_equal(r->text->str + r->link_start, address);

	pop_style(r);
	if (hidden)
		g_string_append_printf(r->text, " (%s)", address);
	return 0;
}

static int add_text(MD_TEXTTYPE type, const char *text, MD_SIZE length, void *renderer)
{
	struct renderer *r = renderer;

	for (size_t i = 0; type == MD_TEXT_ENTITY && i < G_N_ELEMENTS(entities); i++)
		if (strncmp(text, entities[i].name, length) == 0) {
			g_string_append(r->text, entities[i].text);
			return 0;
		}
	g_string_append_len(r->text, text, length); /* a soft break stays a break, as models mean */
	return 0;
}

void markdown_render(GString *out, const char *text, size_t length, int columns)
{
	static const MD_PARSER parser = {
		.flags =
			MD_FLAG_TABLES | MD_FLAG_STRIKETHROUGH | MD_FLAG_TASKLISTS | MD_FLAG_NOHTML,
		.enter_block = enter_block,
		.leave_block = leave_block,
		.enter_span = enter_span,
		.leave_span = leave_span,
		.text = add_text,
	};
	g_autoptr(GString) rows = g_string_new(NULL);
	g_autoptr(GString) block = g_string_new(NULL);
	g_autoptr(GString) styles = g_string_new(NULL);
	g_autoptr(GString) indent = g_string_new(NULL);
	g_autoptr(GString) lead = g_string_new(NULL);
	g_autoptr(GArray) containers = g_array_new(false, false, sizeof(struct container));

	md_parse(text, length, &parser,
	         &(struct renderer){ rows, columns, block, styles, indent, lead, containers });
	g_string_append(out, rows->str);
}

size_t markdown_settled(const char *text)
{
	const char *settled = text, *fence = NULL;
	size_t fence_length = 0;
	bool after_blank = false;

	for (const char *line = text; *line; line = strchrnul(line, '\n'), line += *line == '\n') {
		const char *start = line + strspn(line, " \t");
		size_t marks = strspn(start, *start == '~' ? "~" : "`");
		size_t rest = strcspn(start + marks, "\n");

		/* An indented line may still belong to the list item above. */
		if (!fence && after_blank && start == line && *line != '\n')
			settled = line;
		if (!fence && marks >= 3 && !memchr(start + marks, '`', rest)) {
			fence = start;
			fence_length = marks;
		} else if (fence && *start == *fence && marks >= fence_length &&
		           strspn(start + marks, " \t\r") == rest) {
			fence = NULL;
		}
		after_blank = *start == '\n';
	}
	return settled - text;
}
