"""Serves a folder as the bucket `lake`, by the documented REST protocols of Google Cloud Storage and Azure.

It runs as a process of its own, since Arrow's clients hold Python's lock during some requests.
"""

import json
import re
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

WRITTEN = "Mon, 01 Jan 2024 00:00:00 GMT"
TIMES = f"<Creation-Time>{WRITTEN}</Creation-Time><Last-Modified>{WRITTEN}</Last-Modified>"
USUAL_HEADERS = {"Content-Type": "application/octet-stream", "Date": WRITTEN, "x-ms-request-id": "1"}
AZURE_HEADERS = {"Last-Modified": WRITTEN, "x-ms-creation-time": WRITTEN, "ETag": '"1"'}
AZURE_HEADERS |= {"x-ms-blob-type": "BlockBlob", "x-ms-server-encrypted": "true"}


class Store(BaseHTTPRequestHandler):
    def do_GET(self):
        url, objects = urlsplit(self.path), self.server.objects
        query = dict(parse_qsl(url.query))
        prefix = query.get("prefix", "")
        listed = [name for name in sorted(objects) if name.startswith(prefix)]
        name = unquote(re.sub(r"^(/storage/v1/b/lake/o|/account/lake)/?", "", url.path))
        if "action" in query:  # Azure's answer from an account without folders of its own
            return self.reply(400, b"", {"x-ms-error-code": "HierarchicalNamespaceNotEnabled"})
        if not name:
            return self.google_list(listed) if "/b/" in url.path else self.azure_list(listed, prefix)
        if name not in objects:
            return self.reply(404, b"", {"x-ms-error-code": "BlobNotFound"})
        if "/b/" in url.path and query.get("alt") != "media":
            return self.reply(200, json.dumps(self.described(name)).encode())
        content, wanted = objects[name], self.headers["x-ms-range"] or self.headers["Range"]
        if not wanted:
            return self.reply(200, content, AZURE_HEADERS)
        first, last = (int(end or len(content)) for end in wanted.removeprefix("bytes=").split("-"))
        span = {"Content-Range": f"bytes {first}-{min(last, len(content) - 1)}/{len(content)}"}
        return self.reply(206, content[first : last + 1], AZURE_HEADERS | span)

    do_HEAD = do_GET

    def described(self, name):
        size = str(len(self.server.objects[name]))
        return {
            "name": name,
            "bucket": "lake",
            "size": size,
            "generation": "1",
            "updated": "2024-01-01T00:00:00Z",
        }

    def google_list(self, names):
        self.reply(200, json.dumps({"items": list(map(self.described, names))}).encode())

    def azure_list(self, names, prefix):
        entries = {}
        for name in names:
            step, slash, _ = name.removeprefix(prefix).partition("/")
            size = f"<Content-Length>{len(self.server.objects[name])}</Content-Length>"
            blob = f"<Blob><Name>{name}</Name><Properties>{size}{TIMES}</Properties></Blob>"
            entries[step] = f"<BlobPrefix><Name>{prefix}{step}/</Name></BlobPrefix>" if slash else blob
        blobs = "".join(entries.values())
        self.reply(200, f"<EnumerationResults><Blobs>{blobs}</Blobs></EnumerationResults>".encode())

    def reply(self, status, body, headers=()):
        self.send_response_only(status)
        for name, value in (USUAL_HEADERS | {"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with ThreadingHTTPServer(("127.0.0.1", 0), Store) as server:
        server.objects = {str(own.relative_to(folder)): own.read_bytes() for own in folder.rglob("*.*")}
        print(server.server_port, flush=True)
        server.serve_forever()
