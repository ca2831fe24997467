"""Running SQL against a database as a user does."""

import itertools
import json
import select
import socket
import socketserver

from http_server import HOST, Serving
from programs import output_of
from windowed_sql import SQL

FOLLOW = ("--follow", "--checkpointInterval=20ms")
NUMBERS = itertools.count()


def rows(script):
    lines = output_of(*SQL, "--format=jsonl", script).split("\n")
    return [tuple(json.loads(line).values()) for line in lines if line]


def quoted(text):
    return "'" + text.replace("'", "''") + "'"


def create(postgres, columns, *statements):
    """A new table's name, for which {t} stands in the statements."""
    name = f"written_{next(NUMBERS)}"
    postgres.sql(";".join([f"CREATE TABLE {name} ({columns})", *statements]).replace("{t}", name))
    return name


def stored(postgres, query):
    """What the server itself gives for a query."""
    found = json.loads(postgres.sql(f"SELECT coalesce(json_agg(r), '[]') FROM ({query}) AS r"))
    return [tuple(row.values()) for row in found]


def declared(name, url, columns="", **properties):
    columns = f"({columns})" if columns else ""
    return f"CREATE EXTERNAL TABLE {name} {columns} LOCATION '{url}' TBLPROPERTIES {quoted(json.dumps(properties))};\n"


def append(path, records):
    with open(path, "a") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


class CommitLoser(Serving):
    """A proxy that hangs up on a client, in turn, at each COMMIT after a COPY: "before" the server gets it, "after"
    it has answered, or, as "zombie", before it while the server's connection stays open. `faults` runs empty."""

    def __init__(self, postgres, faults):
        self.faults = list(faults)
        self.zombies = []

        def relay(client, *_):
            with socket.create_connection((postgres.host, postgres.port)) as server:
                has_rows = False
                while data := (source := select.select([client, server], [], [])[0][0]).recv(1 << 16):
                    has_rows = has_rows or (source is client and data.startswith(b"d"))
                    if source is client and has_rows and b"COMMIT\0" in data and self.faults:
                        fault = self.faults.pop(0)
                        if fault == "after":
                            server.sendall(data)
                            server.recv(1 << 16)
                        elif fault == "zombie":
                            self.zombies.append(server.dup())
                        return
                    (server if source is client else client).sendall(data)

        super().__init__(socketserver.ThreadingTCPServer((HOST, 0), relay))

    def __exit__(self, *error):
        for zombie in self.zombies:
            zombie.close()
        super().__exit__(*error)
