"""From runs to verdicts and causes. docs/method.md gives the statistics. Nothing here needs a GPU package."""
