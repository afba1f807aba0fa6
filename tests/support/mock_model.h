/* A model's API on loopback, in Anthropic's dialect and in OpenAI's two. It rejects what the real
 * ones do (see mock_rules.h), and plays the replies that a test has queued. A reply is an object:
 *
 *   thinking, text   each optional
 *   calls            [{name, arguments, id}]; `arguments` may be a string, sent as it is
 *   stop             the stop reason, if not the natural one
 *   input, cached    the tokens to report; by default a quarter of the request's bytes, and 0
 *   stream           the bytes to send in place of all the above
 *   cut              send only this many bytes of the stream, and close; if negative, all but these
 *   hang             with `cut`: stay open, and silent
 *   status, error    an HTTP error and its message, in place of a stream
 *   header           one more line of the response's head
 *
 * A request that finds the queue empty gets a 400. */
#pragma once

#include "tests/support/mock_rules.h"
#include "tests/support/scratch.h"

#define MOCK_KEY "sk-mock-0123456789"

typedef struct MockModel MockModel;

/* Points the scratch environment's base URLs at it, and sets ANTHROPIC_API_KEY. */
MockModel *mock_model_start(Scratch *scratch);
/* Asserts that no request broke a rule. */
void mock_model_free(MockModel *mock);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(MockModel, mock_model_free)

/* Anthropic's base URL. OpenAI's has /v1 after it. */
const char *mock_url(const MockModel *mock);

/* JSON from a printf format in which ' stands for ". */
json_t *quoted_json(const char *format, ...) G_GNUC_PRINTF(1, 2);

#define mock_reply(mock, ...) mock_queue(mock, quoted_json(__VA_ARGS__))
/* Takes `reply`. */
void mock_queue(MockModel *mock, json_t *reply);
/* Drops the queued replies. */
void mock_forget(MockModel *mock);
/* The reply to any request without tools, such as one for a summary. Takes `reply`. */
void mock_summarise_with(MockModel *mock, json_t *reply);
/* What /v1/models lists, in place of one model named "mock"; null for a 404. Takes `models`. */
void mock_list_models(MockModel *mock, json_t *models);
/* The heads of all GET requests, which are not among the requests below. */
const char *mock_lookups(MockModel *mock);
/* Adds one server's own refusals. To meet one is no failure, since only that shows the need. */
void mock_imitate(MockModel *mock, enum imitation imitation);
/* Requests of more bytes than this are "too long". */
void mock_limit_size(MockModel *mock, size_t bytes);

size_t mock_request_count(MockModel *mock);
size_t mock_connection_count(MockModel *mock);
/* A request as it came, with its head; a negative index counts from the end. It lasts as long as
 * the mock. */
const char *mock_request(MockModel *mock, int index);
/* Its body, to be freed. */
json_t *mock_request_json(MockModel *mock, int index);
