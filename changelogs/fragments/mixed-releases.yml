---
bugfixes:
  - A write of the datacenter options through an older node no longer deletes a ``crs`` that the node
    does not understand. The run uses an upgraded host of ``api_host``, or refuses.
  - A pause of the balancer can end while a node runs a release before 9.2.
  - drill role - ``evenkeel_timeout`` now limits the waits of the ``maintenance`` drill too.
