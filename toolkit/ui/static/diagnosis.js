// What is wrong with the plan, worst first.

function problemCard(model, { serial, links }, problem, place) {
  const { title, stake, is_fatal, node, lead, rest, remedy, gain } = problem;
  const heading = h("header", {}, h("b", {}, title), h(`span.${is_fatal ? "tk-fatal" : "tk-quiet"}`, {}, stake));
  const more = [rest && h("p", {}, linked(model, rest, links)), h("p", {}, linked(model, remedy, links))];
  const trial =
    gain !== null &&
    button(`Try it${gain && `: ${gain}`}`, () => act(model, "try", serial, place), {
      title: "Apply the remedy's options",
    });
  return h(
    "article",
    {},
    heading,
    node && h("p", {}, nodeLink(model, node)),
    h("p", {}, linked(model, lead, links)),
    h("details", {}, h("summary", {}, "What to do"), more),
    trial,
  );
}

function render({ model, el }) {
  watch(model, "data", (data) => {
    const { problems = [], status = "", offers_trials } = data;
    const heading = h("h3", {}, "Diagnosis", problems.length > 0 && h("span", {}, problems.length));
    const parts = [
      heading,
      problems.map((problem, place) => problemCard(model, data, problem, place)),
      status && h("p.tk-quiet", { role: "status" }, prose(status)),
      offers_trials && button("Try the remedies", () => act(model, "try_remedies")),
    ];
    update(el, h(`section.tk-diagnosis.${problems.length ? "" : "tk-brief"}`, { "aria-label": "Diagnosis" }, parts));
  });
}
