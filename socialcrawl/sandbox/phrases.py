"""Made-up things for made-up people to say. A post joins one opening and one ending."""

OPENINGS = {
    "da": [
        "Byrådet har i aften besluttet at udvide havnen,",
        "Færgen til øerne er aflyst igen på grund af blæsten,",
        "Vi har talt med en række forældre om de nye skoler,",
        "Regeringen vil sætte flere penge af til klimaet,",
        "Biblioteket holder længere åbent efter sommerferien,",
        "Der bliver bygget nye cykelstier langs åen,",
        "Jeg har læst hele udspillet om ældreplejen,",
        "Landmændene er bekymrede over den våde høst,",
    ],
    "nb": [
        "Bystyret har i kveld bestemt seg for å utvide havna,",
        "Ferja til øyene er innstilt igjen på grunn av uværet,",
        "Vi har snakket med mange foreldre om de nye skolene,",
        "Regjeringen vil sette av mer penger til klimaet,",
    ],
    "sv": [
        "Kommunfullmäktige har i kväll beslutat att bygga ut hamnen,",
        "Färjan till öarna är inställd igen på grund av blåsten,",
        "Regeringen vill lägga mer pengar på klimatet,",
    ],
    "en": [
        "The council decided tonight to enlarge the harbour,",
        "The ferry to the islands is cancelled again because of the wind,",
        "The government wants to spend more on the climate,",
    ],
    "fo": [
        "Býráðið hevur í kvøld samtykt at víðka havnina,",
        "Ferjan til oyggjarnar siglir ikki í dag orsakað av veðrinum,",
    ],
}
ENDINGS = {
    "da": [
        "men ingen ved endnu, hvad det kommer til at koste.",
        "og det synes jeg egentlig er på høje tid.",
        "så nu må vi se, hvordan det går til næste år.",
        "selvom mange af os havde håbet på noget andet.",
        "og der er stadig meget, som vi mangler svar på.",
    ],
    "nb": [
        "men ingen vet ennå hva det kommer til å koste.",
        "så nå får vi se hvordan det går neste år.",
        "selv om mange av oss hadde håpet på noe annet.",
    ],
    "sv": ["men ingen vet ännu vad det kommer att kosta.", "även om många av oss hade hoppats på något annat."],
    "en": ["but nobody knows yet what it will cost.", "although many of us had hoped for something else."],
    "fo": [
        "men eingin veit enn, hvussu nógv tað fer at kosta.",
        "og tað haldi eg vera eini góð tíðindi fyri okkum øll.",
    ],
}
SHORT = ["Ja!", "👍", "Haha", "Ok", "Wow 🎉"]
