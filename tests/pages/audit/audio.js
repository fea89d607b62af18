const audio = new OfflineAudioContext(1, 5000, 44100);
audio.createOscillator().connect(audio.createDynamicsCompressor()).connect(audio.destination);
audio.startRendering();
