---
title: evenkeel.pve
changes_file: changelog.yaml
changes_format: combined
changelog_filename_template: ../CHANGELOG.rst
changelog_filename_version_depth: 0
changelog_nice_yaml: true
changelog_sort: version
output_formats: [md]
notesdir: fragments
keep_fragments: false
new_plugins_after_name: removed_features
prelude_section_name: release_summary
prelude_section_title: Release Summary
sanitize_changelog: true
use_fqcn: true
trivial_section_name: trivial
sections:
  - [major_changes, Major Changes]
  - [minor_changes, Minor Changes]
  - [breaking_changes, Breaking Changes]
  - [deprecated_features, Deprecated Features]
  - [removed_features, Removed Features]
  - [security_fixes, Security Fixes]
  - [bugfixes, Bugfixes]
  - [known_issues, Known Issues]
