// What the user has chosen to see. It lives in the address, so a reload or a link keeps it.

const USUAL = { span: "300", target: "0", find: "", page: "0", find_key: "", key: null };
const SPANS = ["300", "3600", "86400"];

export const choices = {};

export function readChoices() {
  const given = new URLSearchParams(location.hash.slice(1));
  for (const name in USUAL) choices[name] = given.get(name) ?? USUAL[name];
  for (const name of ["target", "page"]) if (!/^\d{1,9}$/.test(choices[name])) choices[name] = USUAL[name];
  if (!SPANS.includes(choices.span)) choices.span = USUAL.span;
}

export function choose(changes) {
  Object.assign(choices, changes);
  history.replaceState(null, "", `#${asQuery()}`);
}

export function asQuery() {
  return new URLSearchParams(Object.entries(choices).filter(([name, value]) => value !== USUAL[name]));
}
