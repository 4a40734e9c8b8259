"""Tell a database's address from a file's path, so that no address becomes a SQLite file."""

from __future__ import annotations

import os
import re

from rolegraph._base.secrets import mask_urls

# What libpq's `key=value` form may begin with. Other words are left to paths such as day=1/j.db.
_KEYWORDS = re.compile(
    r"\s*(host|hostaddr|port|dbname|user|password|passfile|service|options|ssl\w+|gss\w+"
    r"|keepalives\w*|\w+_timeout|\w*application_name|client_encoding|target_session_attrs"
    r"|channel_binding|require_auth|load_balance_hosts)\s*="
)
_PASSWORD = re.compile(
    r"((?:password|secret|_key)\s*=\s*)(?:'(?:\\.|[^'\\])*'|(?:\\.|\S)*)", re.DOTALL
)
_DATABASE_FILE = re.compile(r"[^\s;]*\.(db|sqlite3?)", re.IGNORECASE)
_OTHER_ADDRESS = re.compile(
    r"""[\s"']*(
        (postgres|postgresql|pg|pgsql|mysql|mariadb|mssql|sqlite3?|jdbc|odbc|file)(\+\w+)?(:|//)
      | \w[\w ]*=[^/\\]*[;\s]\s*\w[\w ]*=   # Server=db;Database=shop
      | (host|server|dbname|database|dsn|data\ source)\s*=
      | \w[^/\\:@\s]+:[^@\s]*@              # user:password@host
      | \w[^/\\@\s]*@[\w.-]+(:\d+)?/\w+$    # user@host/database
      | (\w[^/\\@\s]*@)?(\w[\w.-]*|\[[\da-f:]+\]):\d{4,5}(/[^/.]*)?$   # host:port/database
      | \$\{?\w+\}?$                        # A variable that no shell expanded.
    )""",
    re.IGNORECASE | re.VERBOSE,
)


def _exists(text: str) -> bool:
    return os.path.isfile(text)  # noqa: PTH113 (it never raises)


def is_keywords(text: str) -> bool:
    """Whether this is PostgreSQL's `host=… dbname=…`, and not the name of a file."""
    is_ours = _KEYWORDS.match(text) and not re.match(r"[^\s;]*;\s*\w[\w ]*=", text)
    return bool(is_ours) and not _DATABASE_FILE.fullmatch(text) and not _exists(text)


def is_mistaken(text: str) -> bool:
    """Whether this looks like an address in a form that is not read, and names no file."""
    return bool(_OTHER_ADDRESS.match(text)) and not _exists(text)


def masked(text: str) -> str:
    """Blank the passwords in a journal's address."""
    return mask_urls(_PASSWORD.sub(r"\1***", text) if _KEYWORDS.match(text) else text)
