---
minor_changes:
  - A run compiles the report's templates once, and no longer in each task that draws the page.
