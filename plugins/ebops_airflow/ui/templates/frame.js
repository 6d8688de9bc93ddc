// Airflow's frame may neither open a tab nor replace the page, so a link to a log would show Airflow within Airflow.
// The frame shares Airflow's origin, and hands such a link to its router.
addEventListener("click", (event) => {
  const link = event.target.closest("a[data-airflow]");
  if (!link || parent === window || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  parent.history.pushState(null, "", link.href);
  parent.dispatchEvent(new PopStateEvent("popstate"));
});
