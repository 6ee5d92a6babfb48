# A global code and a conditional flow, sized for two cores and images of about 32x32.
kind: train
name: pictures-wolf
data: {train: pictures, flip: true}
model:
  family: wolf
  code: {kind: gaussian, width: 32}
  levels:
    - {steps: 1, hidden_channels: 16}
    - {steps: 3, hidden_channels: 48}
    - {steps: 3, hidden_channels: 64}
training: {max_minutes: 10, num_validations: 6}
