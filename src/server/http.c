#include "server/http.h"

#include "server/files.h"
#include "server/query.h"

#include <arpa/inet.h>
#include <dlfcn.h>
#include <errno.h>
#include <inttypes.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/random.h>
#include <unistd.h>

#define TOKEN_LENGTH 32
#define MAX_CONNECTIONS 64
#define IDLE_SECONDS 60
/* For a request's line and headers. */
#define CONNECTION_MEMORY ((size_t)4 * WKL_MAX_QUERY_LENGTH)
#define API "api/"
#define HTML "text/html; charset=utf-8"

#define COMMON_POLICY \
	"default-src 'none'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
#define PAGE_POLICY                                                                                \
	COMMON_POLICY "; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' " \
		      "data: blob:"
/* A diagram that is opened by itself has styles of its own. */
#define ANSWER_POLICY COMMON_POLICY "; style-src 'unsafe-inline'; sandbox allow-downloads"

struct wkl_server {
	int socket;
	/** The token between two slashes. */
	char prefix[TOKEN_LENGTH + sizeof("//")];
	char *url;
	struct wkl_viewer *viewer;
	struct MHD_Daemon *daemon;
};

/* Linked in, it would make every command load and test GnuTLS as it starts. */
#define HTTPD_LIBRARY "libmicrohttpd.so.12"
#define HTTPD_FUNCTIONS(EACH)                                \
	EACH(add_response_header)                            \
	EACH(create_response_from_buffer_with_free_callback) \
	EACH(destroy_response)                               \
	EACH(get_connection_info)                            \
	EACH(lookup_connection_value)                        \
	EACH(queue_response)                                 \
	EACH(start_daemon)                                   \
	EACH(stop_daemon)
#define DECLARE(name) __typeof__(MHD_##name) *(name);
#define FIND(name) found = found && (httpd.name = dlsym(library, "MHD_" #name));

static struct {
	HTTPD_FUNCTIONS(DECLARE)
} httpd;

static const struct {
	const char *name, *type, *text;
} files[] = {
	{ "", HTML, wkl_page_html },
	{ "app.js", "text/javascript; charset=utf-8", wkl_page_script },
	{ "app.css", "text/css; charset=utf-8", wkl_page_style },
};

static const char *const fixed_headers[][2] = {
	{ "Cache-Control", "no-store" },
	{ "Cross-Origin-Opener-Policy", "same-origin" },
	{ "Cross-Origin-Resource-Policy", "same-origin" },
	{ "Referrer-Policy", "no-referrer" },
	{ "X-Content-Type-Options", "nosniff" },
	{ "X-Frame-Options", "DENY" },
};

static struct wkl_error *load_httpd(void)
{
	void *library = dlopen(HTTPD_LIBRARY, RTLD_LAZY);
	bool found = library;

	HTTPD_FUNCTIONS(FIND)
	return found ? NULL
		     : wkl_error_new("%s; install libmicrohttpd, or write a page with --html",
				     dlerror());
}

struct wkl_error *wkl_server_new(uint16_t port, struct wkl_server **result)
{
	WKL_TRY(load_httpd());

	WKL_AUTO(wkl_server) struct wkl_server *server = g_new0(struct wkl_server, 1);
	struct sockaddr_in address = { AF_INET, htons(port), { htonl(INADDR_LOOPBACK) } };
	socklen_t size = sizeof(address);
	uint64_t token[2];

	server->socket = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (server->socket < 0 ||
	    setsockopt(server->socket, SOL_SOCKET, SO_REUSEADDR, &(int){ true }, sizeof(int)) ||
	    bind(server->socket, &address, size) || listen(server->socket, MAX_CONNECTIONS) ||
	    getsockname(server->socket, &address, &size))
		return wkl_error_new("cannot listen on port %u: %s; %s", port, g_strerror(errno),
				     port ? "give another --port, or none"
					  : "write a page with --html instead");
	if (getentropy(token, sizeof(token)))
		return wkl_error_errno(errno, "cannot make a random token");
	g_snprintf(server->prefix, sizeof(server->prefix), "/%016" PRIx64 "%016" PRIx64 "/",
		   token[0], token[1]);
	server->url =
		g_strdup_printf("http://127.0.0.1:%u%s", ntohs(address.sin_port), server->prefix);
	*result = g_steal_pointer(&server);
	return NULL;
}

/* Any other name is a web site's that was pointed here. The port may be a tunnel's own. */
static bool is_loopback_host(const char *host)
{
	return host && g_regex_match_simple("^(localhost|127\\.0\\.0\\.1|\\[::1\\])(:[0-9]{1,5})?$",
					    host, G_REGEX_CASELESS | G_REGEX_RAW, 0);
}

/* The time that it takes does not tell how much of a guess was right. */
static bool has_token(const struct wkl_server *server, const char *target)
{
	size_t length = sizeof(server->prefix) - 1;
	unsigned difference = 0;

	if (strnlen(target, length) < length)
		return false;
	for (size_t i = 0; i < length; i++)
		difference |= target[i] ^ server->prefix[i];
	return !difference;
}

/* A person gets a page, and a program JSON. The texts are our own, and need no escaping. */
static struct wkl_response refusal(struct MHD_Connection *connection, enum wkl_status status,
				   const char *message)
{
	const char *accepted = httpd.lookup_connection_value(connection, MHD_HEADER_KIND, "Accept");

	if (!accepted || !strstr(accepted, "text/html"))
		return wkl_reply_failure(status, message);

	char *page = g_strdup_printf(
		"<!doctype html>\n<html lang=\"en\">\n<meta name=\"color-scheme\" content=\"light "
		"dark\">\n<title>wakeline</title>\n<body style=\"margin: 2em; font: 16px/1.5 "
		"system-ui\">\n<h1>wakeline shows no trace at this address</h1>\n<p>%c%s.</p>\n",
		g_ascii_toupper(*message), message + 1);

	return (struct wkl_response){
		.status = status, .type = HTML, .body = page, .size = strlen(page)
	};
}

static enum MHD_Result send_reply(struct MHD_Connection *connection, struct wkl_response reply,
				  const char *policy)
{
	struct MHD_Response *response =
		httpd.create_response_from_buffer_with_free_callback(reply.size, reply.body, free);
	g_autofree char *attachment =
		reply.download
			? g_strdup_printf("attachment; filename=\"wakeline.%s\"", reply.download)
			: NULL;

	if (!response) {
		free(reply.body);
		return MHD_NO;
	}

	bool whole = httpd.add_response_header(response, "Content-Type", reply.type) &&
		     httpd.add_response_header(response, "Content-Security-Policy", policy) &&
		     (!attachment ||
		      httpd.add_response_header(response, "Content-Disposition", attachment)) &&
		     (reply.status != WKL_STATUS_BAD_METHOD ||
		      httpd.add_response_header(response, "Allow", "GET, HEAD"));

	for (size_t i = 0; i < G_N_ELEMENTS(fixed_headers) && whole; i++)
		whole = httpd.add_response_header(response, fixed_headers[i][0],
						  fixed_headers[i][1]);

	enum MHD_Result result =
		whole ? httpd.queue_response(connection, reply.status, response) : MHD_NO;

	httpd.destroy_response(response);
	return result;
}

static enum MHD_Result refuse(struct MHD_Connection *connection, enum wkl_status status,
			      const char *message)
{
	return send_reply(connection, refusal(connection, status, message), ANSWER_POLICY);
}

static enum MHD_Result send_file(struct MHD_Connection *connection, const char *target)
{
	g_autofree char *name = g_strndup(target, strcspn(target, "?"));

	for (size_t i = 0; i < G_N_ELEMENTS(files); i++)
		if (!strcmp(name, files[i].name))
			return send_reply(connection,
					  (struct wkl_response){ .status = WKL_STATUS_OK,
								 .type = files[i].type,
								 .body = g_strdup(files[i].text),
								 .size = strlen(files[i].text) },
					  PAGE_POLICY);
	return refuse(connection, WKL_STATUS_NOT_FOUND, "there is no such file");
}

static bool has_hung_up(void *connection)
{
	const union MHD_ConnectionInfo *info =
		httpd.get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD);

	return poll(&(struct pollfd){ info->connect_fd, POLLRDHUP }, 1, 0) > 0;
}

struct request {
	bool checked;
	/** As it was sent, with its query and its escapes. */
	char target[];
};

static void *begin_request(G_GNUC_UNUSED void *context, const char *target,
			   G_GNUC_UNUSED struct MHD_Connection *connection)
{
	struct request *request = g_malloc0(sizeof(*request) + strlen(target ?: "") + 1);

	memcpy(request->target, target ?: "", strlen(target ?: ""));
	return request;
}

static void end_request(G_GNUC_UNUSED void *context,
			G_GNUC_UNUSED struct MHD_Connection *connection, void **request,
			G_GNUC_UNUSED enum MHD_RequestTerminationCode reason)
{
	g_clear_pointer(request, g_free);
}

/* It is called after the headers, where a reply would close the connection, and again after. */
static enum MHD_Result handle(void *context, struct MHD_Connection *connection,
			      G_GNUC_UNUSED const char *url, const char *method,
			      G_GNUC_UNUSED const char *version, G_GNUC_UNUSED const char *upload,
			      size_t *upload_size, // NOLINT(readability-non-const-parameter)
			      void **state)
{
	const struct wkl_server *server = context;
	struct request *request = *state;

	if (*upload_size)
		return MHD_NO;
	if (request->checked) {
		const char *target = request->target + strlen(server->prefix);
		const struct wkl_asker asker = { .has_left = has_hung_up, .context = connection };

		if (g_str_has_prefix(target, API))
			return send_reply(
				connection,
				wkl_viewer_answer(server->viewer, target + strlen(API), &asker),
				ANSWER_POLICY);
		return send_file(connection, target);
	}
	if (!is_loopback_host(httpd.lookup_connection_value(connection, MHD_HEADER_KIND, "Host")))
		return refuse(connection, WKL_STATUS_FORBIDDEN,
			      "open this as 127.0.0.1 or localhost");
	if (!has_token(server, request->target))
		return refuse(
			connection, WKL_STATUS_FORBIDDEN,
			"this address is cut short, or from an earlier start of 'wakeline view'. "
			"Each start prints a new one: open all of that, and add what follows "
			"'#' here to return to the same view");
	if (strcmp(method, "GET") != 0 && strcmp(method, "HEAD") != 0)
		return refuse(connection, WKL_STATUS_BAD_METHOD, "only GET and HEAD are served");
	request->checked = true;
	return MHD_YES;
}

struct wkl_error *wkl_server_start(struct wkl_server *server, struct wkl_viewer *viewer)
{
	server->viewer = viewer;
	// With a thread for each connection, a slow report holds up no other query.
	server->daemon = httpd.start_daemon(
		MHD_USE_THREAD_PER_CONNECTION | MHD_USE_POLL_INTERNAL_THREAD | MHD_USE_ITC, 0, NULL,
		NULL, handle, server, MHD_OPTION_LISTEN_SOCKET, g_steal_fd(&server->socket),
		MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CONNECTIONS,
		MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS,
		MHD_OPTION_CONNECTION_MEMORY_LIMIT, CONNECTION_MEMORY, MHD_OPTION_URI_LOG_CALLBACK,
		begin_request, NULL, MHD_OPTION_NOTIFY_COMPLETED, end_request, NULL,
		MHD_OPTION_END);
	return server->daemon ? NULL : wkl_error_errno(errno, "cannot start the server");
}

void wkl_server_stop(struct wkl_server *server)
{
	g_clear_pointer(&server->daemon, httpd.stop_daemon);
}

void wkl_server_free(struct wkl_server *server)
{
	wkl_server_stop(server);
	if (server->socket >= 0)
		close(server->socket);
	g_free(server->url);
	g_free(server);
}

const char *wkl_server_url(const struct wkl_server *server)
{
	return server->url;
}
