"""The world `atlas`, for componentize-py. It knows nothing of Tenon."""

import shutil
import socket
from urllib.parse import urlsplit

import wit_world
from componentize_py_types import Err, Ok
from wit_world import exports
from wit_world.exports import places
from wit_world.imports import outgoing_handler
from wit_world.imports import types as http


class Places(exports.Places):
    def most_polar(self, candidates: list[places.Place]) -> places.Finding:
        if not candidates:
            raise Err(places.Trouble_NoPlaces())
        place = max(candidates, key=lambda place: abs(place.latitude))
        if abs(place.latitude) > 90:
            raise Err(places.Trouble_OffTheGlobe(place.name))
        return places.Finding(
            place, places.Hemisphere.SOUTH if place.latitude < 0 else places.Hemisphere.NORTH
        )


class WitWorld(wit_world.WitWorld):
    def post_all(self, urls: list[str], note: str) -> list[str]:
        futures = [start(url, note) for url in urls]
        return [finish(future) for future in futures]

    def reverse(self, data: bytes) -> bytes:
        return data[::-1]

    def dial(self, port: int) -> None:
        with socket.socket() as connection:
            connection.connect(("127.0.0.1", port))

    def copy(self, source: str, target: str) -> None:
        shutil.copyfile(source, target)


def start(url: str, note: str) -> http.FutureIncomingResponse:
    parts = urlsplit(url)
    request = http.OutgoingRequest(http.Fields())
    request.set_method(http.Method_Post())
    request.set_scheme(http.Scheme_Http())
    request.set_authority(parts.netloc)
    request.set_path_with_query(parts.path)
    body = request.body()
    future = outgoing_handler.handle(request, None)
    with body.write() as stream:
        stream.blocking_write_and_flush(note.encode())
    http.OutgoingBody.finish(body, None)
    return future


def finish(future: http.FutureIncomingResponse) -> str:
    # A busy wait, which the host must both serve and record.
    while (arrived := future.get()) is None:
        pass
    if not isinstance(arrived.value, Ok):
        raise Err(repr(arrived.value))
    response = arrived.value.value
    body = response.consume()
    with body.stream() as stream:
        return f"{response.status()} {stream.blocking_read(4096).decode()}"
