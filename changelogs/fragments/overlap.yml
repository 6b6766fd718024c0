---
minor_changes:
  - Runs take the disabled HA rule ``evenkeel-lock`` around each write of ``crs`` or the notes, and claim longer work.
    ``evenkeel_lock_timeout`` says how long one waits for another. Give ``Sys.Console`` to every token that writes.
  - A state or plan is matched to its cluster by the CA as well as the name. After a new CA, set ``evenkeel_same_cluster``.
  - maintenance_window - the return value ``claimed`` says whether the run must close the window, which it must also inside somebody else's disarm.
bugfixes:
  - Two windows, or ``recover`` beside a window, no longer arm HA while a window's tasks run.
  - The emergency stop needs only the datacenter options, and binds every run that began before it.
  - A run whose notes were erased from an old browser tab still undoes its disarm, pause and pins.
  - A breach switches the balancer off, and is reported, also when the disk is full.
  - Pins on thousands of scattered guest ids fit into the notes.
