#include "toolworker/jailed/files/project.h"

#include <dirent.h>
#include <sys/stat.h>

#include "common/files.h"
#include "common/json.h"
#include "common/prose.h"
#include "common/text.h"
#include "toolworker/jailed/files/front_matter.h"

enum {
	MOST_SKILLS = 200, /* more are left out, with a notice */
	LONGEST_SKILL_NAME = 64,
	LONGEST_DESCRIPTION = 1024,
};

struct findings {
	const char *root;    /* of the repository, or else the workspace */
	const json_t *known; /* folders to pass over, as keys */
	json_t *instructions, *skills, *problems;
	bool told_of_surplus;
};

static bool has_entry(const char *folder, const char *name)
{
	g_autofree char *path = g_build_filename(folder, name, NULL);
	struct stat status;

	return lstat(path, &status) == 0;
}

static char *find_root(const Plan *plan)
{
	g_autofree char *folder = g_strdup(plan->workspace);

	/* Of a repository that is not shown, such as one that holds the home, nothing counts. */
	while (*folder && plan_exposure_of(plan, folder)) {
		if (has_entry(folder, ".git"))
			return g_steal_pointer(&folder);
		*strrchr(folder, '/') = '\0';
	}
	return g_strdup(plan->workspace);
}

static void G_GNUC_PRINTF(2, 3) add_problem(struct findings *findings, const char *format, ...)
{
	g_autofree char *text = FORMAT_ARGUMENTS(format);

	json_array_append_new(findings->problems, json_from_text(text));
}

/* Nobody asked for this file, so a link must not make it any other that the jail can see. */
static char *read_within(struct findings *findings, const char *path, const char *top, bool *cut)
{
	g_autofree char *real = path_resolve(path), *real_top = path_resolve(top);
	g_autoptr(GError) error = NULL;
	char *text = path_is_within(real, real_top) ? prose_read(path, cut, &error) : NULL;

	if (error)
		add_problem(findings, "%s", error->message);
	else if (!text)
		add_problem(findings, "%s is a link out of %s", path, top);
	return text;
}

static void add_instructions(struct findings *findings, const char *folder)
{
	const char *name = has_entry(folder, "AGENTS.md") ? "AGENTS.md" : "CLAUDE.md";
	g_autofree char *path = g_build_filename(folder, name, NULL);
	bool cut = false;

	if (json_object_get(findings->known, folder) || !has_entry(folder, name))
		return;

	g_autofree char *text = read_within(findings, path, findings->root, &cut);

	if (cut)
		add_problem(findings, "only the first %d KiB of %s were read", PROSE_LIMIT >> 10,
		            path);
	if (text && !text_is_blank(text))
		json_array_append_new(findings->instructions,
		                      json_pack("{s:o, s:o}", "path", json_from_text(path), "text",
		                                json_from_text(text)));
}

/* Of each folder from `top` down to `bottom`. */
static void add_each_folders(struct findings *findings, const char *top, const char *bottom)
{
	for (const char *end = bottom + strlen(top);; end = strchrnul(end + 1, '/')) {
		g_autofree char *folder = g_strndup(bottom, end - bottom);

		add_instructions(findings, folder);
		if (!*end)
			return;
	}
}

static void add_skill(struct findings *findings, const char *folder, const char *top)
{
	g_autofree char *path = g_build_filename(folder, "SKILL.md", NULL);
	g_autofree char *text = has_entry(folder, "SKILL.md")
	                                ? read_within(findings, path, top, &(bool){ false })
	                                : NULL;

	if (!text)
		return;

	g_autofree char *name = front_matter_text(text, "name") ?: g_path_get_basename(folder);
	g_autofree char *description = front_matter_text(text, "description");

	if (!description || text_is_blank(description))
		return add_problem(findings, "%s has no description in its front matter", path);
	if (!*name || strlen(name) > LONGEST_SKILL_NAME || !g_utf8_validate(name, -1, NULL))
		return add_problem(findings, "%s needs a name of 1 to %d bytes", path,
		                   LONGEST_SKILL_NAME);
	if (json_object_size(findings->skills) == MOST_SKILLS &&
	    !json_object_get(findings->skills, name)) {
		if (!findings->told_of_surplus)
			add_problem(findings,
			            "%s and all after it are left out: there are %d skills already",
			            path, MOST_SKILLS);
		findings->told_of_surplus = true;
		return;
	}

	g_autofree char *start = g_utf8_substring(
		description, 0, MIN(g_utf8_strlen(description, -1), LONGEST_DESCRIPTION));

	json_object_set_new(findings->skills, name,
	                    json_pack("{s:o, s:o}", "path", json_from_text(path), "description",
	                              json_from_text(start)));
}

/* A later skill replaces an earlier one of the same name. */
static void add_skills(struct findings *findings, const char *parent, const char *top)
{
	g_autofree struct dirent **entries = NULL;
	int count = scandir(parent, &entries, NULL, alphasort);

	for (int i = 0; i < count; i++) {
		g_autofree struct dirent *entry = entries[i];
		g_autofree char *folder = g_build_filename(parent, entry->d_name, NULL);

		if (entry->d_name[0] != '.')
			add_skill(findings, folder, top);
	}
}

static void add_projects_skills(struct findings *findings, const char *folder)
{
	for (const char *const *name = WORDS(".claude/skills", ".agents/skills"); *name; name++) {
		g_autofree char *parent = g_build_filename(folder, *name, NULL);

		add_skills(findings, parent, findings->root);
	}
}

/* What follows the label, if the file begins with that. */
static char *read_labelled(const char *path, const char *label)
{
	g_autofree char *text = prose_read(path, &(bool){ false }, NULL);

	if (!text || !g_str_has_prefix(text, label))
		return NULL;
	return g_strndup(text + strlen(label), strcspn(text + strlen(label), "\n"));
}

static json_t *branch_of(const char *root)
{
	g_autofree char *dot_git = g_build_filename(root, ".git", NULL);
	g_autofree char *elsewhere = read_labelled(dot_git, "gitdir: ");
	g_autofree char *repository = g_canonicalize_filename(elsewhere ?: dot_git, root);
	g_autofree char *head = g_build_filename(repository, "HEAD", NULL);
	g_autofree char *branch = read_labelled(head, "ref: refs/heads/");

	/* A repository with a reftable has a dummy there. */
	return text_equal(branch, ".invalid") ? NULL : json_from_text(branch);
}

json_t *project_describe(const Plan *plan, const struct workspace *workspace, const json_t *params)
{
	g_autofree char *root = find_root(plan);
	const char *folder = json_get_text(params, "folder");
	struct findings findings = { root, json_object_get(params, "known"), json_array(),
		                     json_object(), json_array() };

	if (folder) {
		g_autofree char *inside = workspace_resolve(workspace, folder, NULL);
		g_autofree char *bottom = g_canonicalize_filename(inside ?: ".", workspace->path);

		add_each_folders(&findings, workspace->path, bottom);
	} else {
		add_each_folders(&findings, root, workspace->path);
		for (size_t i = 0; i < plan->skill_folders->len; i++)
			add_skills(&findings, plan->skill_folders->pdata[i], "/");
		if (!text_equal(root, workspace->path))
			add_projects_skills(&findings, root);
		add_projects_skills(&findings, workspace->path);
	}
	return json_pack("{s:o, s:o, s:o, s:o*}", "instructions", findings.instructions, "skills",
	                 findings.skills, "problems", findings.problems, "branch",
	                 folder ? NULL : branch_of(root));
}
