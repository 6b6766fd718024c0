---
# For ansible-test: the modules run on the controller.
modules:
  python_requires: controller
