"""Sizes past which a job is refused at once instead of running for hours."""

from dataclasses import dataclass

from mmd_core.errors import ConfigError


@dataclass(frozen=True)
class Limits:
    features: int = 2_000
    segments: int = 200
    embedding_width: int = 8_192
    permutations: int = 100_000
    windows: int = 10_000
    exact_rows: int = 500_000
    cache_megabytes: int = 2_000

    def enforce(self, name: str, found: int, what: str, remedy: str) -> None:
        """Refuse `found` of `what` when that passes the limit called `name`."""
        limit = getattr(self, name)
        if found > limit:
            raise ConfigError(
                f"{found:,} {what} pass the limit of {limit:,}. {remedy}, or raise `{name}` under [limits] "
                f"in the config (`--limit {name}=N` on compare, `limits=Limits({name}=N)` in Python)."
            )
