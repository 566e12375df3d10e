// The address holds the choice of monitor, window and revision, so a link or the Back button restores it.

function address(monitor, entry, check) {
  const parts = Object.entries({ monitor: monitor.name, window: entry.label, check }).filter(([, value]) => value);
  return `#${parts.map(([key, value]) => `${key}=${encodeURIComponent(value).replaceAll("%3A", ":")}`).join("&")}`;
}

/** A bare + is a space if a form encoded it and a plus if it was typed or decoded on the way, so both match. */
const sameName = (name, asked) => name.replaceAll("+", " ") === asked?.replaceAll("+", " ");
const askedFor = (key) => new URLSearchParams(location.hash.slice(1)).get(key);

function askedMonitor(names) {
  const asked = askedFor("monitor");
  return names.find((name) => name === asked) ?? names.find((name) => sameName(name, asked));
}

const revisionsOf = (monitor, entry) => monitor.details[entry.check_id]?.revisions ?? [];

/** The window that the address names, or else the latest; `entry` is the revision of it to show. */
function askedWindow(monitor) {
  const [label, check] = [askedFor("window"), askedFor("check")];
  const isAsked = (revision) => revision.check_id === check;
  const found = monitor.windows.find((entry) =>
    (label ? sameName(entry.label, label) : check && [entry, ...revisionsOf(monitor, entry)].some(isAsked)));
  const standing = found ?? monitor.windows.at(-1);
  const other = !isAsked(standing) && revisionsOf(monitor, standing).find(isAsked);
  const entry = other ? { ...standing, muted: false, ...other } : standing;
  return { standing, entry, found, lacking: Boolean((label && !found) || (check && !isAsked(entry))) };
}
