/* Changing bytes seldom leaves JSON valid, so most inputs would stop in jansson. Half of the time,
 * this changes one value in one line's JSON, or moves a whole line. */
#include "tests/fuzz/support/fuzz.h"

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t room);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed);

static const char awkward[] =
	"[null, true, false, 0, 1, 2, 3, -1, 0.5, 1e300, 4294967296,"
	" 9223372036854775807, -9223372036854775808, \"\", \" \", \"1\","
	" \"a\\u0000b\", \"\\u00e9\\n\\u001b\", \"%s%n\", [], {}, [null], [{}]]";

static size_t below(GRand *dice, size_t limit)
{
	return limit ? g_rand_int(dice) % limit : 0;
}

/* A line's JSON may come after a prefix, such as "data: ". */
static size_t prefix_length(const GString *line)
{
	return strcspn(line->str, "{");
}

static json_t *json_in(const GString *line)
{
	return json_loads(line->str + prefix_length(line), JSON_ALLOW_NUL, NULL);
}

/* A member or an element, at some depth. */
struct slot {
	json_t *parent, *value;
	const char *key;
	size_t index;
};

static struct slot pick_slot(GRand *dice, json_t *parent)
{
	struct slot slot = { parent };

	slot.index = below(dice, json_array_size(parent) + json_object_size(parent));
	slot.value = json_array_get(parent, slot.index);
	for (void *at = json_object_iter(parent); at; at = json_object_iter_next(parent, at))
		if (slot.index-- == 0) {
			slot.key = json_object_iter_key(at);
			slot.value = json_object_iter_value(at);
		}
	if (json_array_size(slot.value) + json_object_size(slot.value) > 0 && below(dice, 4))
		return pick_slot(dice, slot.value);
	return slot;
}

static json_t *changed_string(GRand *dice, const json_t *string)
{
	g_autoptr(GString) text = g_string_new(json_string_value(string));
	size_t length = text->len;

	if (below(dice, 8) == 0) { /* texts are cut at limits, perhaps inside a character */
		for (size_t i = below(dice, 400); i > 0; i--)
			g_string_append(text, "\u20ac");
		return json_from_text(text->str);
	}
	g_string_set_size(text, length + 32);
	return json_from_bytes(text->str,
	                       LLVMFuzzerMutate((uint8_t *)text->str, length, text->len));
}

static json_t *new_value(GRand *dice, const json_t *old, const json_t *donated)
{
	if (json_is_string(old) && below(dice, 2))
		return changed_string(dice, old);
	if (donated && below(dice, 2))
		return json_deep_copy(donated);

	json_auto_t *choices = json_loads(awkward, JSON_ALLOW_NUL, NULL);

	return json_incref(json_array_get(choices, below(dice, json_array_size(choices))));
}

static void change_slot(GRand *dice, struct slot slot, struct slot donor)
{
	size_t how = below(dice, 6);

	if (how == 0 && slot.key)
		json_object_del(slot.parent, slot.key);
	else if (how == 0)
		json_array_remove(slot.parent, slot.index);
	else if (how == 1 && slot.key && donor.key)
		json_object_set(slot.parent, donor.key, donor.value);
	else if (slot.key)
		json_object_set_new(slot.parent, slot.key,
		                    new_value(dice, slot.value, donor.value));
	else if (how == 1)
		json_array_append(slot.parent, donor.value);
	else
		json_array_set_new(slot.parent, slot.index,
		                   new_value(dice, slot.value, donor.value));
}

static bool change_lines(GRand *dice, GPtrArray *lines)
{
	GString *line = lines->pdata[below(dice, lines->len)];
	const GString *other = lines->pdata[below(dice, lines->len)];
	json_auto_t *json = json_in(line), *donor = json_in(other);

	if (below(dice, 8) == 0) {
		g_ptr_array_insert(lines, below(dice, lines->len + 1), g_string_new(other->str));
	} else if (below(dice, 8) == 0) {
		g_ptr_array_remove(lines, line);
	} else if (json) {
		change_slot(dice, pick_slot(dice, json), pick_slot(dice, donor));
		json_append(g_string_truncate(line, prefix_length(line)), json);
	} else {
		return false;
	}
	return true;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t room, unsigned seed)
{
	g_autoptr(GRand) dice = g_rand_new_with_seed(seed);

	if (size == 0 || g_rand_boolean(dice))
		return LLVMFuzzerMutate(data, size, room);

	g_autoptr(GPtrArray) lines = input_lines(data, size);
	g_autoptr(GString) text = g_string_new(NULL);

	if (!change_lines(dice, lines))
		return LLVMFuzzerMutate(data, size, room);
	for (size_t i = 0; i < lines->len; i++) {
		const GString *line = lines->pdata[i];

		g_string_append_c(g_string_append_len(text, line->str, line->len), '\n');
	}
	memcpy(data, text->str, MIN(text->len, room));
	return MIN(text->len, room);
}
