"""What the generated graphs' nodes use."""


async def plan(at: str) -> list[str]:
    return statements(at)


def statements(at):
    return [
        f"a = get(key={at!r}, odd=0)",
        f"b = put(tag={at + '/b'!r}, note='billing is migrating')",
        f"c = pay(tag={at + '/c'!r}, note=1, guarded={len(at) % 2 == 0})",
    ]


async def observe(seen) -> dict:
    return {"seen": seen}


async def judge(meta: dict) -> bool:
    return meta["lap"] % 2 == 0
