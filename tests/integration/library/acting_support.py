"""What the tests of the graphs that use tools and workers share."""

import asyncio

from langchain_core.messages import AIMessage
from support import ROOT

from rolegraph import ToolFailure, load, tool

PEOPLE = {"Oslo": 717710, "Bergen": 291940, "Tromso": 78745, "Bodo": 53712}


def library(name, **options):
    return load(ROOT / "graphs" / f"{name}.yaml", **options)


async def together(barrier):
    """Wait for the others. Calls that are made one after another fail here."""
    async with asyncio.timeout(20):
        await barrier.wait()


def text(messages):
    return "\n".join(message.text for message in messages)


def calls(name, *arguments):
    """A reply that makes a native call of one tool for each mapping of arguments."""
    made = [{"name": name, "args": args, "id": None} for args in arguments]
    return AIMessage("", tool_calls=made)


def census():
    """A tool that notes its calls in `.calls`."""

    @tool(effect="read")
    async def population(city: str, year: int = 2024) -> int:
        """Give the number of people in a city."""
        population.calls.append(city)
        if city not in PEOPLE:
            raise ToolFailure("not_found", f"There is no city called {city}.")
        return PEOPLE[city]

    population.calls = []
    return population
