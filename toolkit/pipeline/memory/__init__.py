"""The feature map: how GE lays out the outputs and workspaces of a static model. Nothing here runs until asked."""
