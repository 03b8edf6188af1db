import sys

from neuron_delegate.cli.main import main

sys.exit(main())
