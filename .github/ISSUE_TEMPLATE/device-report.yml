name: Device report
description: Tell us how Clarinet does on your GPU, whether well or badly.
title: "Device report: "
body:
  - type: markdown
    attributes:
      value: >
        Clarinet has been timed on few GPUs, so its defaults for the others come from reports like yours.
        The two commands below download nothing and send nothing. Run them while the machine is otherwise
        idle, and on mains power.
  - type: input
    id: machine
    attributes:
      label: Board or computer
      placeholder: Orange Pi 5 with 8 GB, under Armbian
    validations:
      required: true
  - type: input
    id: driver
    attributes:
      label: Where the OpenCL driver came from
      placeholder: The board's libmali package
  - type: textarea
    id: bench
    attributes:
      label: Output of `clarinet devices --bench`
      description: If it fails or crashes, paste what it printed up to then.
      render: text
    validations:
      required: true
  - type: textarea
    id: check
    attributes:
      label: Output of `clarinet devices --check`
      render: text
  - type: textarea
    id: remarks
    attributes:
      label: Anything else
      description: Such as the times of another engine on the same machine, or a changed clock or governor.
