"""registry.py FOLDER CERTIFICATE KEY SECRET: serves the folder by HTTPS to those with the secret."""

import base64
import functools
import http.server
import ssl
import sys

folder, certificate, key, secret = sys.argv[1:]


class Handler(http.server.SimpleHTTPRequestHandler):
    def send_head(self):
        scheme, _, login = self.headers.get("Authorization", "").partition(" ")
        if scheme == "Basic":
            login = base64.b64decode(login).decode().partition(":")[2]
        if login == secret:
            return super().send_head()
        self.send_response(401)
        self.send_header("WWW-Authenticate", 'Basic realm="registry"')
        self.send_header("Content-Length", "0")
        self.end_headers()
        return None


context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain(certificate, key)
handler = functools.partial(Handler, directory=folder)
server = http.server.ThreadingHTTPServer(("", 443), handler)
server.socket = context.wrap_socket(server.socket, server_side=True)
server.serve_forever()
