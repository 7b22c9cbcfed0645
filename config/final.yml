name: node-gate
