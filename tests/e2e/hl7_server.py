"""usage: hl7_server.py PORT [--quiet]

python-hl7's MLLP server, on loopback. It answers with the code that a message has in ZAK-1, or else AA, and exits
without a word if that is DIE.
"""
import asyncio
import os
import sys

from hl7.mllp import start_hl7_server


def wanted_code(message):
    try:
        return str(message.segment("ZAK")(1))
    except KeyError:
        return "AA"


async def converse(reader, writer):
    print("connected", flush=True)
    try:
        while True:
            message = await reader.readmessage()
            if "--quiet" not in sys.argv:
                print(f"received {message['MSH.F10']} for {message['PID.F5.R1.C1']}", flush=True)
            code = wanted_code(message)
            if code == "DIE":
                os._exit(1)
            writer.writemessage(message.create_ack(code))
            await writer.drain()
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main():
    async with await start_hl7_server(converse, "127.0.0.1", int(sys.argv[1]), encoding="utf-8") as server:
        print(f"listening on {server.sockets[0].getsockname()[1]}", flush=True)
        await server.serve_forever()


asyncio.run(main())
